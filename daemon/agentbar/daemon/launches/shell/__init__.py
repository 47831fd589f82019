"""Works out which programs a shell command runs, and with what, without running it."""
