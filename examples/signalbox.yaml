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

# Their jobs run on "go run ./examples/receiver", once automatic mode is on.
engines:
  scripts: {type: webhook, url: "http://127.0.0.1:9000/run"}
datasets:
  raw.orders: {}
  clean.orders: {sources: [raw.orders], job: {engine: scripts}}
  sales.by_day: {sources: [clean.orders], job: {engine: scripts}}
  sales.by_shop: {sources: [clean.orders], job: {engine: scripts}}
  report: {sources: [sales.by_day, sales.by_shop], job: {engine: scripts}}
