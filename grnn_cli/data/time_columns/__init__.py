"""Recognizing and parsing the columns and headers that contain times."""
