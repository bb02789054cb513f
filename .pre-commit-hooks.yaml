- id: tfcompat-migrate
  name: tfcompat migrate
  description: Report TensorFlow calls that break or change on other releases.
  entry: tfcompat migrate --check
  language: python
  types_or: [python, jupyter]
  additional_dependencies: ["libcst>=1.0", "pathspec>=0.12"]
