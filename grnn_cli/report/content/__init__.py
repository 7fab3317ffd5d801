"""The sections, sentences and charts of each command, as data that any renderer can show."""
