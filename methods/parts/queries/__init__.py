"""What networks share that predict a set of objects, one for each learned query."""
