"""Times unkern beside NVIDIA's tools. `python3 -m bench --help` says how."""
