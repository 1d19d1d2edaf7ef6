"""The searches for lists and trees under the floor itself, with monotonic columns and margins."""
