"""What the checks share: running tools, caching their output, and printing results."""
