"""What the nodes share: their base classes, parameters, time-outs, statuses and service clients."""
