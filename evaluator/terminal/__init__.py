"""Progress, status, plans and single rows as text."""
