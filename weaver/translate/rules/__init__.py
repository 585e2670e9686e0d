"""What each T-SQL operator and function means, as typed rules grouped by topic."""
