import os

# Each import of NumPy would start threads that spin for a while, on cores that other tests need.
os.environ.setdefault("OMP_NUM_THREADS", "1")
