"""Statistical models, as pure functions that return frozen results."""
