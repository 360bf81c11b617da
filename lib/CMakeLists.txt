# The runtime.
