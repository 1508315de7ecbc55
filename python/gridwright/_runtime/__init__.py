"""What every function shares: converting arguments, preparing a call, caching it, running it."""
