"""`make differential`: random programs must compute the same as PTX and on the CPU."""
