"""Calibrated caution when dust, darkness or dropout degrade the sensors."""
