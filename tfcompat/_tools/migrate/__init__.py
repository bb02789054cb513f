"""``tfcompat migrate``. LibCST reads the code; changes are small edits to the original text."""
