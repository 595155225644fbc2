# Two regions, of which one at a time may run the sales pipelines.
groups:
  sales:
    regions:              # the first starts as primary
      - name: eastus
      - name: centralus

# Any name that is not listed here is a mutex.
locks:
  nightly-load:
    ttlSeconds: 3600      # a run that never reports back loses it after an hour
  warehouse:
    capacity: 4           # at most four loads at once; the rest queue
    ttlSeconds: 7200
    ifBusy: wait
