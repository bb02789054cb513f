"""The one loop behind ``fit_dataset``, ``evaluate_dataset`` and ``predict_dataset``."""
