"""What every layer runs on: compiled kernels, threads, settings, progress and files."""
