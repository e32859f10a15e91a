format: 1
flights:
- {file: flights/01-take.csv, name: take.mcap}
findings:
  policy: {samples: 4}
