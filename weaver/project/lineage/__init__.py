"""What each object and each column is made from."""
