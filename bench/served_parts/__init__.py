"""The parts of bench/served.py."""
