"""Every way to look at a result: tables, pictures, exports and the report."""
