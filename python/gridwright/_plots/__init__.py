"""`python -m gridwright plot`. Only this package imports matplotlib and h5py."""
