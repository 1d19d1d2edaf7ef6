"""What engines share: the encoded data, the objective, the problem and the result."""
