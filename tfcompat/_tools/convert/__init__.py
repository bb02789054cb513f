"""``tfcompat convert``: one child writes the new file, and another runs the old one."""
