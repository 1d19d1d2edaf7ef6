"""What a user keeps: the columns, the splits and the tree."""
