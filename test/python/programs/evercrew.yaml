name: programs
tools:
  pay:
    approval: true
  Read Page:
    effect: read
    untrusted: true
