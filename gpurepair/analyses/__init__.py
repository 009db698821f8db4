"""What else the front end, the verifier and the simulator can tell of a kernel."""
