"""A fitted tree as rules, text, pictures, SQL, pages and files. All read `conditions`."""
