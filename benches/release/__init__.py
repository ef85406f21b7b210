"""Every rgfast job, side by side with another release: `python -m benches.release PYTHON`."""
