"""What holds work back: budgets, the daily allowance, and waits for a failure to pass."""
