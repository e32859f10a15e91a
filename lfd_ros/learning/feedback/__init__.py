"""The pilot's feedback: departures from the reference, their delay and their coloured noise."""
