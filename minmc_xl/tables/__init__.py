"""Cells and files as columns: numbers, dates, labels, and the layouts that people use."""
