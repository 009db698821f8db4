"""The intermediate language that the front end writes, and the verifier and simulator read."""
