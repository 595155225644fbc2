openapi: 3.0.3
info:
  title: Signalbox
  version: v1
  license: {name: Apache-2.0}
  description: |
    Decides which data pipeline may run, where and when.

    Every reply is a JSON object with all of its fields present. "Busy" and "not primary" are
    answers with status 200. A body is read as JSON whatever its content type. Numbers and booleans
    may be sent as text, and "" or null in a body means "not given". An unknown field is an error.
    `x-role` is the least role that a call needs: reader, then pipeline, then operator.
servers:
  - url: /api/v1
security:
  - bearer: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Check that the store answers
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness:
    get:
      operationId: listGroups
      summary: List the groups
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "Only this group."}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness/{group}:
    get:
      operationId: witness
      summary: Say which region is primary
      x-role: reader
      parameters:
        - {$ref: "#/components/parameters/group"}
        - {name: region, in: query, schema: {type: string}, description: "The region that isPrimary is about."}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Witness"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness/{group}/history:
    get:
      operationId: history
      summary: List a group's changes, newest first
      x-role: reader
      parameters:
        - {$ref: "#/components/parameters/group"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness/{group}/runs:
    get:
      operationId: runs
      summary: List the runs that a drain waits for, and those to replay
      x-role: reader
      parameters:
        - {$ref: "#/components/parameters/group"}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/RunState"}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Runs"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness/{group}/failover:
    post:
      operationId: failover
      summary: Move the primary
      description: >-
        Without force the group drains first; with nothing to drain it moves in this call.
        Naming the present primary cancels a drain. A repeat is 200; any other stale expectEpoch is 409.
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FailoverRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Witness"}}}}
        default: {$ref: "#/components/responses/Error"}
  /witness/{group}/settle:
    post:
      operationId: settle
      summary: Say whether a group is new or was renamed, or confirm its primary after a restore
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SettleRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Witness"}}}}
        default: {$ref: "#/components/responses/Error"}
  /gate:
    post:
      operationId: gate
      summary: Ask whether a run may start
      description: >-
        Send group with region or factory, or lock, or both. Asking again renews.
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GateRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Gate"}}}}
        "202": {$ref: "#/components/responses/Waiting"}
        default: {$ref: "#/components/responses/Error"}
  /gate/done:
    post:
      operationId: done
      summary: End an admission and free its locks
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DoneRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}}
        default: {$ref: "#/components/responses/Error"}
  /gate/decisions:
    get:
      operationId: decisions
      summary: List what was decided about an engine's run
      x-role: reader
      parameters:
        - {name: owner, in: query, required: true, schema: {type: string}, description: "The run id."}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Decisions"}}}}
        default: {$ref: "#/components/responses/Error"}
  /waits/{ticket}:
    get:
      operationId: poll
      summary: Ask again for a request that was answered 202
      description: >-
        The ticket is a secret that stands for that one request, so no credentials are needed.
      security: []
      parameters:
        - {name: ticket, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/WaitReply"}}}}
        "202": {$ref: "#/components/responses/Waiting"}
        default: {$ref: "#/components/responses/Error"}
  /locks:
    get:
      operationId: listLocks
      summary: List locks
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "Only this lock."}
        - {name: inUse, in: query, schema: {type: boolean}, description: "Only locks with a holder or a waiter."}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Locks"}}}}
        default: {$ref: "#/components/responses/Error"}
  /locks/acquire:
    post:
      operationId: acquire
      summary: Take a lock
      description: >-
        Asking again renews, or keeps a place in the queue.
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AcquireRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Acquire"}}}}
        "202": {$ref: "#/components/responses/Waiting"}
        default: {$ref: "#/components/responses/Error"}
  /locks/renew:
    post:
      operationId: renew
      summary: Extend a lease
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RenewRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Renew"}}}}
        default: {$ref: "#/components/responses/Error"}
  /locks/release:
    post:
      operationId: release
      summary: Give a lock back, or leave its queue
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Release"}}}}
        default: {$ref: "#/components/responses/Error"}
  /locks/break:
    post:
      operationId: break
      summary: Take a lock from its holders
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BreakRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Break"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checkpoints:
    get:
      operationId: checkpoint
      summary: Read a lock's watermark, unfinished windows and steps
      x-role: reader
      parameters:
        - {name: lock, in: query, required: true, schema: {type: string}}
        - {name: work, in: query, schema: {type: string}, description: "The work whose steps to return."}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checkpoints/save:
    post:
      operationId: save
      summary: Save a step, a watermark or the completion of some work
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SaveRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Save"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checkpoints/discard:
    post:
      operationId: discard
      summary: Forget an unfinished window
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DiscardRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Discard"}}}}
        default: {$ref: "#/components/responses/Error"}
  /engines:
    get:
      operationId: listEngines
      summary: Ask each engine whether it can be used
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "Only this engine."}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Engines"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/running:
    post:
      operationId: running
      summary: Ask whether a pipeline has another run that is queued or in progress
      description: >-
        An engine that does not answer is a 503, and a pipeline that does not exist a 404.
      x-role: reader
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RunningRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Running"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/start:
    post:
      operationId: start
      summary: Start a pipeline once for an id
      description: >-
        After a 503, send the same id again.
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/StartRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Start"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/cancel:
    post:
      operationId: cancel
      summary: Cancel a run and its children
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CancelRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Cancel"}}}}
        default: {$ref: "#/components/responses/Error"}
  /orchestration:
    get:
      operationId: orchestration
      summary: Show the mode, and count the datasets in each state
      x-role: reader
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Orchestration"}}}}
        default: {$ref: "#/components/responses/Error"}
  /orchestration/mode:
    post:
      operationId: setMode
      summary: Turn automatic refreshing on or off
      description: >-
        Turning it on is a 409 while an engine in use is not running. Setting the present mode does nothing.
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ModeRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Mode"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets:
    get:
      operationId: listDatasets
      summary: List datasets in order of name
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}, description: "Only this dataset."}
        - {name: state, in: query, schema: {type: string}, description: "Only those in this state."}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Datasets"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/search:
    get:
      operationId: search
      summary: Search and sort the datasets, 50 to a numbered page
      x-role: reader
      parameters:
        - {name: text, in: query, schema: {type: string}, description: "Part of a name, in any letter case."}
        - {name: state, in: query, schema: {type: string}}
        - {name: sort, in: query, schema: {type: string, enum: [name, state, updated]}}
        - {name: page, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/graph:
    get:
      operationId: graph
      summary: Show a dataset with up to 38 neighbours, or a whole graph of up to 40
      x-role: reader
      parameters:
        - {name: dataset, in: query, schema: {type: string}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Graph"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/explain:
    get:
      operationId: explain
      summary: Trace a dataset to what holds it up
      x-role: reader
      parameters:
        - {name: dataset, in: query, required: true, schema: {type: string}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/runs:
    get:
      operationId: refreshes
      summary: List a dataset's runs, newest first
      x-role: reader
      parameters:
        - {name: dataset, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Refreshes"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/pause:
    post:
      operationId: pause
      summary: Stop a dataset's job from starting
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/resume:
    post:
      operationId: resume
      summary: End a pause
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ActionRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/abandon:
    post:
      operationId: abandon
      summary: Stop waiting for a dataset's run
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AbandonRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/refresh:
    post:
      operationId: refresh
      summary: Run a dataset's job now
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RefreshRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/mark-fresh:
    post:
      operationId: markFresh
      summary: Take a dataset as up to date
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/MarkFreshRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /datasets/changed:
    post:
      operationId: changed
      summary: Report that a dataset was written
      description: >-
        For a dataset with a job it means that it was rebuilt elsewhere.
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Changed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/complete:
    post:
      operationId: complete
      summary: Report the end of a refresh
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CompleteRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Complete"}}}}
        default: {$ref: "#/components/responses/Error"}
  /events/eventgrid:
    post:
      operationId: eventGrid
      summary: Take blob events from Event Grid, in either schema
      description: >-
        Up to 4 MiB, which may be sent as gzip.
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}}
        default: {$ref: "#/components/responses/Error"}
    options:
      operationId: consent
      summary: Answer the CloudEvents handshake
      security: []
      responses:
        "200": {description: The answer is in its headers., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /lineage:
    post:
      operationId: lineage
      summary: Take OpenLineage run events
      description: >-
        Up to 4 MiB, which may be sent as gzip.
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checks:
    get:
      operationId: listChecks
      summary: List the checks
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: state, in: query, description: "up, down or unknown.", schema: {type: string}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Checks"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checks/history:
    get:
      operationId: uptime
      summary: List a check's hours, newest first
      x-role: reader
      parameters:
        - {name: check, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Uptime"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checks/heartbeat:
    post:
      operationId: heartbeat
      summary: Report that a server is alive, or what is wrong with it
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HeartbeatRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
        default: {$ref: "#/components/responses/Error"}
  /checks/maintenance:
    post:
      operationId: maintain
      summary: Stop a check for a while, or end such a stop
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/MaintenanceRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
        default: {$ref: "#/components/responses/Error"}
  /recovery/{group}:
    get:
      operationId: recovery
      summary: Show the policy's last decision, drift, and the last recovery
      x-role: reader
      parameters:
        - {$ref: "#/components/parameters/group"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Recovery"}}}}
        default: {$ref: "#/components/responses/Error"}
  /recovery/{group}/rerun:
    post:
      operationId: rerun
      summary: Start one interrupted run again, or all that are held
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RerunRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Recovery"}}}}
        default: {$ref: "#/components/responses/Error"}
  /recovery/{group}/approve:
    post:
      operationId: approve
      summary: Let one tumbling window trigger catch up, or all that are held
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ApproveRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Recovery"}}}}
        default: {$ref: "#/components/responses/Error"}
  /recovery/{group}/dismiss:
    post:
      operationId: dismiss
      summary: Take one step, trigger or run out of the recovery
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DismissRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Recovery"}}}}
        default: {$ref: "#/components/responses/Error"}
  /recovery/{group}/retry:
    post:
      operationId: retry
      summary: Try what is left of the recovery now
      x-role: operator
      parameters:
        - {$ref: "#/components/parameters/group"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RetryRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Recovery"}}}}
        default: {$ref: "#/components/responses/Error"}
  /drills/{group}:
    get:
      operationId: drills
      summary: Show the last inspection of a group's standbys, and its rehearsals
      x-role: reader
      parameters: [{$ref: "#/components/parameters/group"}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drills"}}}}
        default: {$ref: "#/components/responses/Error"}
  /drills/{group}/inspect:
    post:
      operationId: inspect
      summary: Ask for an inspection, which changes nothing
      x-role: reader
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drills"}}}}
        default: {$ref: "#/components/responses/Error"}
  /drills/{group}/execute:
    post:
      operationId: execute
      summary: Ask for a planned failover and the way back
      x-role: operator
      parameters: [{$ref: "#/components/parameters/group"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/DrillRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drills"}}}}
        default: {$ref: "#/components/responses/Error"}
  /drills/{group}/cancel:
    post:
      operationId: cancelDrill
      summary: End the rehearsal that is under way, and leave the primary where it is
      x-role: operator
      parameters: [{$ref: "#/components/parameters/group"}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drills"}}}}
        default: {$ref: "#/components/responses/Error"}
  /bus:
    get:
      operationId: listBuses
      summary: Ask each namespace whether it can be used, and what is waiting in it
      x-role: reader
      parameters:
        - {name: name, in: query, schema: {type: string}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Buses"}}}}
        default: {$ref: "#/components/responses/Error"}
  /bus/send:
    post:
      operationId: send
      summary: Send a message to a queue or topic
      x-role: pipeline
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SendRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Sent"}}}}
        default: {$ref: "#/components/responses/Error"}
  /bus/dead-letters:
    get:
      operationId: letters
      summary: List dead letters, one namespace to a page
      x-role: reader
      parameters:
        - {name: bus, in: query, schema: {type: string}, description: "Not needed if there is only one."}
        - {name: source, in: query, required: true, schema: {type: string}, description: "A queue, or TOPIC/SUBSCRIPTION."}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Letters"}}}}
        default: {$ref: "#/components/responses/Error"}
  /bus/replay:
    post:
      operationId: replay
      summary: Send dead letters again
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReplayRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Replayed"}}}}
        default: {$ref: "#/components/responses/Error"}
  /alerts:
    get:
      operationId: channels
      summary: Show how the delivery of alerts is going
      x-role: reader
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Channels"}}}}
        default: {$ref: "#/components/responses/Error"}
  /alerts/test:
    post:
      operationId: testAlert
      summary: Send a test alert to every channel
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Channels"}}}}
        default: {$ref: "#/components/responses/Error"}
  /audit:
    get:
      operationId: audit
      summary: List events, newest first
      x-role: reader
      parameters:
        - {name: kind, in: query, schema: {type: string}, description: "A kind such as lock.broken, or a part such as lock."}
        - {name: group, in: query, schema: {type: string}}
        - {name: lock, in: query, schema: {type: string}}
        - {name: owner, in: query, schema: {type: string}}
        - {name: dataset, in: query, schema: {type: string}}
        - {name: check, in: query, schema: {type: string}}
        - {name: alerts, in: query, schema: {type: boolean}, description: "Only alerts."}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Error"}
  /doctor:
    get:
      operationId: doctor
      summary: Check the store, the clock, credentials and each engine
      description: It is 200 whatever it finds, even if the store does not answer.
      x-role: reader
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Doctor"}}}}
        default: {$ref: "#/components/responses/Error"}
  /restore/resume:
    post:
      operationId: resumeStore
      summary: Let a restored store admit runs
      description: It is 409 until each group's primary has been confirmed. A repeat is 200.
      x-role: operator
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ResumeStoreRequest"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/ResumeStore"}}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: An API key or an Entra ID access token.}
  parameters:
    group: {name: group, in: path, required: true, schema: {type: string}}
    after: {name: after, in: query, schema: {type: string}, description: The next of the page before.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
  responses:
    Waiting:
      description: The caller is in the queue and sent block. GET the Location until it answers 200.
      headers:
        Location: {required: true, schema: {type: string}}
        Retry-After: {required: true, schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/WaitReply"}}}
    Error:
      description: 400, 401, 403, 404, 409, 413 or 503. After 503 the outcome is unknown; send the same request again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Name: {type: string, maxLength: 200, nullable: true}
    Text: {type: string, maxLength: 1000, nullable: true}
    Number:
      nullable: true
      oneOf: [{type: integer, format: int64, minimum: 1, maximum: 9007199254740991}, {type: string}]
    Seconds:
      nullable: true
      oneOf: [{type: integer, minimum: 1, maximum: 31622400}, {type: string}]
    Label:
      nullable: true
      oneOf: [{type: string}, {type: number}]
    Flag:
      nullable: true
      oneOf: [{type: boolean}, {type: string}]
    IfBusy:
      type: string
      nullable: true
      enum: [skip, wait, coalesce, "", null]
      description: The lock's own setting if not given, which is skip by default.
    EngineName: {allOf: [{$ref: "#/components/schemas/Name"}], description: "An engine's name in the configuration."}
    FactoryName: {allOf: [{$ref: "#/components/schemas/Name"}], description: "A factory's or workspace's name in Azure."}
    OnRerun:
      type: string
      nullable: true
      enum: [alert, cancel, "", null]
      description: What to do with a rerun of this run that skips the gate and would be turned away. The default is alert.
    RunState: {type: string, enum: [admitted, waiting, turned_away, voided, expired]}
    Code:
      type: string
      description: Why the answer is what it is. More may be added.
      enum: [ok, admitted, observed, standby, draining, busy, queue_full, coalesced, wait_timeout,
             not_waiting, not_holder, not_admitted, stale_token, expired, broken, voided, error]
    Next: {type: string, nullable: true, description: "Pass it as after; null at the end. A page can be short, or empty, and not be the last."}
    WaitReply:
      oneOf: [{$ref: "#/components/schemas/Gate"}, {$ref: "#/components/schemas/Acquire"}]
    GateRequest:
      type: object
      additionalProperties: false
      required: [owner]
      properties:
        group: {$ref: "#/components/schemas/Name"}
        region: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Letter case and spaces are ignored. Not needed with factory or engine, or from a caller that is bound to a region."}
        lock: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Any text. Letter case is ignored."}
        owner: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Names one execution, and is never reused. With an engine, its run id."}
        ttlSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "Required unless the lock's configuration has it or the grant follows a run. Then it counts only if the engine never knew the run, and is 12 hours by default."}
        ifBusy: {$ref: "#/components/schemas/IfBusy"}
        block: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "Answer a wait with 202 and a Location."}
        maxWaitSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "How long to wait at most; the lock's maxWait if not given."}
        pipeline: {$ref: "#/components/schemas/Name"}
        work: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The window or business date, for coalescing and checkpoints."}
        parent: {allOf: [{$ref: "#/components/schemas/Name"}], description: "An owner whose grant to share."}
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
        onRerun: {$ref: "#/components/schemas/OnRerun"}
    DoneRequest:
      type: object
      additionalProperties: false
      required: [owner]
      properties:
        group: {$ref: "#/components/schemas/Name"}
        lock: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Needed without group. With one, it also frees a lock from a call to the gate that failed."}
        owner: {$ref: "#/components/schemas/Name"}
    AcquireRequest:
      type: object
      additionalProperties: false
      required: [lock, owner]
      properties:
        lock: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Any text. Letter case is ignored."}
        owner: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Names one execution, and is never reused. With an engine, its run id."}
        ttlSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "Required unless the lock's configuration has it or the grant follows a run. Then it counts only if the engine never knew the run, and is 12 hours by default."}
        ifBusy: {$ref: "#/components/schemas/IfBusy"}
        block: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "Answer a wait with 202 and a Location."}
        maxWaitSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "How long to wait at most; the lock's maxWait if not given."}
        pipeline: {$ref: "#/components/schemas/Name"}
        work: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The window or business date, for coalescing and checkpoints."}
        parent: {allOf: [{$ref: "#/components/schemas/Name"}], description: "An owner whose grant to share."}
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
        onRerun: {$ref: "#/components/schemas/OnRerun"}
    RenewRequest:
      type: object
      additionalProperties: false
      required: [lock, owner]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Name"}
        token: {$ref: "#/components/schemas/Number"}
        ttlSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "As last time if not given. A lease never gets shorter."}
    ReleaseRequest:
      type: object
      additionalProperties: false
      required: [lock, owner]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Name"}
        token: {$ref: "#/components/schemas/Number"}
    BreakRequest:
      type: object
      additionalProperties: false
      required: [lock, reason]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
        owner: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Break only this owner's grant, which is safe to repeat."}
    FailoverRequest:
      type: object
      additionalProperties: false
      required: [to, expectEpoch, reason]
      properties:
        to: {$ref: "#/components/schemas/Name"}
        expectEpoch: {$ref: "#/components/schemas/Number"}
        reason: {$ref: "#/components/schemas/Text"}
        force: {$ref: "#/components/schemas/Flag"}
        drainSeconds: {allOf: [{$ref: "#/components/schemas/Seconds"}], description: "The group's drainTimeout if not given."}
    SettleRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        renamedFrom: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Carry on this stored group."}
        primary: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Or start a new group in this region, or confirm a restored one there."}
        reason: {$ref: "#/components/schemas/Text"}
    SaveRequest:
      type: object
      additionalProperties: false
      required: [lock, owner, token]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        owner: {$ref: "#/components/schemas/Name"}
        token: {$ref: "#/components/schemas/Number"}
        work: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The grant's if not given."}
        step: {$ref: "#/components/schemas/Name"}
        value: {$ref: "#/components/schemas/Text"}
        watermark: {$ref: "#/components/schemas/Text"}
        complete: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "The work is finished: drop its steps."}
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
    DiscardRequest:
      type: object
      additionalProperties: false
      required: [lock, work, reason]
      properties:
        lock: {$ref: "#/components/schemas/Name"}
        work: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
    RunningRequest:
      type: object
      additionalProperties: false
      required: [pipeline]
      properties:
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
        pipeline: {$ref: "#/components/schemas/Name"}
        owner: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The caller's own run id, which does not count."}
    StartRequest:
      type: object
      additionalProperties: false
      required: [pipeline, id]
      properties:
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
        pipeline: {$ref: "#/components/schemas/Name"}
        id: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The caller's name for this one run. It is remembered for 45 days."}
        parameters: {type: object, nullable: true}
    CancelRequest:
      type: object
      additionalProperties: false
      required: [runId, reason]
      properties:
        engine: {$ref: "#/components/schemas/EngineName"}
        factory: {$ref: "#/components/schemas/FactoryName"}
        runId: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
    Gate:
      type: object
      additionalProperties: false
      required: [decision, code, reason, primary, epoch, token, expiresAt, position, holders, checkpoint, wouldHave]
      properties:
        decision: {type: string, enum: [run, skip, wait]}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
        primary: {type: string, nullable: true}
        epoch: {type: integer, format: int64, nullable: true}
        token: {type: integer, format: int64, nullable: true, description: "The fencing token, if the caller has the lock."}
        expiresAt: {type: string, format: date-time, nullable: true, description: "Null if there is no grant, or it follows a run."}
        position: {type: integer, format: int64, nullable: true, description: "The place in the queue, from 1."}
        holders: {type: array, items: {$ref: "#/components/schemas/Holder"}}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        wouldHave: {type: string, nullable: true, description: "The decision that observe-only mode overruled."}
    Done:
      type: object
      additionalProperties: false
      required: [done, code, reason]
      properties:
        done: {type: boolean, description: "False for a repeat, and for a run whose admission was voided or whose lock was lost."}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
    Acquire:
      type: object
      additionalProperties: false
      required: [acquired, code, reason, token, expiresAt, position, holders, checkpoint]
      properties:
        acquired: {type: boolean}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
        token: {type: integer, format: int64, nullable: true, description: "The fencing token, if the caller has the lock."}
        expiresAt: {type: string, format: date-time, nullable: true, description: "Null if there is no grant, or it follows a run."}
        position: {type: integer, format: int64, nullable: true, description: "The place in the queue, from 1."}
        holders: {type: array, items: {$ref: "#/components/schemas/Holder"}}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
    Renew:
      type: object
      additionalProperties: false
      required: [renewed, expiresAt, code, reason]
      properties:
        renewed: {type: boolean}
        expiresAt: {type: string, format: date-time, nullable: true, description: "Null if there is no grant, or it follows a run."}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
    Release:
      type: object
      additionalProperties: false
      required: [released, code, reason]
      properties:
        released: {type: boolean}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
    Break:
      type: object
      additionalProperties: false
      required: [broken, holders]
      properties:
        broken: {type: boolean}
        holders: {type: array, items: {$ref: "#/components/schemas/Holder"}}
    Save:
      type: object
      additionalProperties: false
      required: [saved, code, reason]
      properties:
        saved: {type: boolean}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string, description: "The same, for people."}
    Discard:
      type: object
      additionalProperties: false
      required: [discarded]
      properties:
        discarded: {type: boolean}
    Holder:
      type: object
      additionalProperties: false
      required: [owner, token, since, expiresAt, engine, pipeline, work, group, region, children]
      properties:
        owner: {type: string}
        token: {type: integer, format: int64}
        since: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time, nullable: true, description: "Null if there is no grant, or it follows a run."}
        engine: {type: string, nullable: true, description: "The engine whose run the grant follows."}
        pipeline: {type: string}
        work: {type: string}
        group: {type: string}
        region: {type: string}
        children: {type: array, items: {type: string}}
    Waiter:
      type: object
      additionalProperties: false
      required: [owner, since, deadline, pipeline, work]
      properties:
        owner: {type: string}
        since: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
        pipeline: {type: string}
        work: {type: string}
    Lock:
      type: object
      additionalProperties: false
      required: [name, capacity, holders, waiters]
      properties:
        name: {type: string}
        capacity: {type: integer, format: int64}
        holders: {type: array, items: {$ref: "#/components/schemas/Holder"}}
        waiters: {type: array, items: {$ref: "#/components/schemas/Waiter"}}
    Locks:
      type: object
      additionalProperties: false
      required: [locks, next]
      properties:
        locks: {type: array, items: {$ref: "#/components/schemas/Lock"}}
        next: {$ref: "#/components/schemas/Next"}
    Checkpoint:
      type: object
      additionalProperties: false
      nullable: true
      required: [watermark, work, steps, values, unfinished]
      properties:
        watermark: {type: string, nullable: true}
        work: {type: string}
        steps: {type: array, items: {type: string}}
        values: {type: object, additionalProperties: {type: string}}
        unfinished: {type: array, items: {$ref: "#/components/schemas/Window"}}
    Window:
      type: object
      additionalProperties: false
      required: [work, owner, since, steps]
      properties:
        work: {type: string}
        owner: {type: string}
        since: {type: string, format: date-time}
        steps: {type: integer, format: int64}
    Witness:
      type: object
      additionalProperties: false
      required: [group, primary, epoch, state, isPrimary, drain]
      properties:
        group: {type: string}
        primary: {type: string}
        epoch: {type: integer, format: int64}
        state: {type: string, enum: [active, draining]}
        isPrimary: {type: boolean, nullable: true, description: "False while draining; otherwise null if no region was named."}
        drain: {$ref: "#/components/schemas/Drain"}
    Drain:
      type: object
      additionalProperties: false
      nullable: true
      required: [to, by, reason, since, deadline]
      properties:
        to: {type: string}
        by: {type: string}
        reason: {type: string}
        since: {type: string, format: date-time}
        deadline: {type: string, format: date-time}
    Group:
      type: object
      additionalProperties: false
      required: [name, regions, primary, epoch, since, state, drain, observeOnly, problem]
      properties:
        name: {type: string}
        regions: {type: array, items: {type: string}}
        primary: {type: string, nullable: true}
        epoch: {type: integer, format: int64, nullable: true}
        since: {type: string, format: date-time, nullable: true}
        state: {type: string, enum: [active, draining, unsettled]}
        drain: {$ref: "#/components/schemas/Drain"}
        observeOnly: {type: boolean}
        problem: {type: string, nullable: true, description: "What an operator must settle, with the command."}
    Groups:
      type: object
      additionalProperties: false
      required: [groups, next]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        next: {$ref: "#/components/schemas/Next"}
    Change:
      type: object
      additionalProperties: false
      required: [kind, time, from, to, epoch, by, reason]
      properties:
        kind: {type: string, enum: [created, drain_started, drain_cancelled, drain_timed_out, failed_over, forced, confirmed]}
        time: {type: string, format: date-time}
        from: {type: string}
        to: {type: string}
        epoch: {type: integer, format: int64}
        by: {type: string}
        reason: {type: string}
    History:
      type: object
      additionalProperties: false
      required: [changes, next]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        next: {$ref: "#/components/schemas/Next"}
    Run:
      type: object
      additionalProperties: false
      required: [owner, state, started, pipeline, work, region, epoch, since, locks]
      properties:
        owner: {type: string}
        state: {$ref: "#/components/schemas/RunState"}
        started: {type: boolean, description: "It has been admitted, and so may have written."}
        pipeline: {type: string}
        work: {type: string}
        region: {type: string}
        epoch: {type: integer, format: int64}
        since: {type: string, format: date-time}
        locks: {type: array, items: {type: string}}
    Runs:
      type: object
      additionalProperties: false
      required: [runs, next]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
        next: {$ref: "#/components/schemas/Next"}
    Decision:
      type: object
      additionalProperties: false
      required: [time, decision, code, reason, started, skipped, engine, group, region, lock, pipeline, work, epoch, token, rerunOf]
      properties:
        time: {type: string, format: date-time}
        decision: {type: string, enum: [run, skip, wait]}
        code: {$ref: "#/components/schemas/Code"}
        reason: {type: string}
        started: {type: boolean, description: "It was told to run, now or earlier."}
        skipped: {type: boolean, description: "It was told to skip, now or earlier."}
        engine: {type: string}
        group: {type: string}
        region: {type: string}
        lock: {type: string}
        pipeline: {type: string}
        work: {type: string}
        epoch: {type: integer, format: int64, nullable: true}
        token: {type: integer, format: int64, nullable: true}
        rerunOf: {type: string, nullable: true, description: "Set if this rerun skipped the gate, and Signalbox repeated that run's request for it."}
    Decisions:
      type: object
      additionalProperties: false
      required: [decisions, next]
      properties:
        decisions: {type: array, items: {$ref: "#/components/schemas/Decision"}}
        next: {$ref: "#/components/schemas/Next"}
    Engine:
      type: object
      additionalProperties: false
      required: [name, type, factory, healthy, checked, problem]
      properties:
        name: {type: string}
        type: {type: string, enum: [datafactory, synapse, webhook, airflow, spark, databricks, sqlagent]}
        factory: {type: string}
        healthy: {type: boolean, description: "Its runs can be read. That does not show that its region can run any."}
        checked: {type: boolean, description: "False for a webhook with no healthUrl, which counts as healthy."}
        problem: {type: string, nullable: true}
    Engines:
      type: object
      additionalProperties: false
      required: [engines, next]
      properties:
        engines: {type: array, items: {$ref: "#/components/schemas/Engine"}}
        next: {$ref: "#/components/schemas/Next"}
    EngineRun:
      type: object
      additionalProperties: false
      required: [runId, status, since]
      properties:
        runId: {type: string}
        status: {type: string, description: "The engine's own word."}
        since: {type: string, format: date-time, nullable: true}
    Running:
      type: object
      additionalProperties: false
      required: [running, count, reason, runs]
      properties:
        running: {type: boolean}
        count: {type: integer}
        reason: {type: string}
        runs: {type: array, items: {$ref: "#/components/schemas/EngineRun"}, description: "The oldest 100."}
    Start:
      type: object
      additionalProperties: false
      required: [runId]
      properties:
        runId: {type: string}
    Cancel:
      type: object
      additionalProperties: false
      required: [cancelling]
      properties:
        cancelling: {type: boolean, description: "False if the run and its children had ended."}
    ModeRequest:
      type: object
      additionalProperties: false
      required: [mode]
      properties:
        mode: {type: string, enum: [automatic, manual]}
        start: {type: string, nullable: true, enum: [outdated, fresh, "", null], description: "Refresh everything (the default), or take the datasets as they are."}
        force: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "With fresh, discard recorded changes too."}
        dryRun: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "Only return the plan."}
        reason: {$ref: "#/components/schemas/Text"}
    ActionRequest:
      type: object
      additionalProperties: false
      required: [dataset]
      properties:
        dataset: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
    AbandonRequest:
      type: object
      additionalProperties: false
      required: [dataset]
      properties:
        dataset: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
        runId: {type: string, description: "Only this run, so that one which has begun since is spared."}
    RefreshRequest:
      type: object
      additionalProperties: false
      required: [dataset]
      properties:
        dataset: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
        descendants: {$ref: "#/components/schemas/Flag"}
    MarkFreshRequest:
      type: object
      additionalProperties: false
      required: [dataset, reason]
      properties:
        dataset: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
        unchanged: {allOf: [{$ref: "#/components/schemas/Flag"}], description: "Give it no new version."}
    ChangedRequest:
      type: object
      additionalProperties: false
      required: [dataset]
      properties:
        dataset: {$ref: "#/components/schemas/Name"}
        id: {allOf: [{$ref: "#/components/schemas/Label"}], description: "A repeat within 7 days is ignored."}
        version: {allOf: [{$ref: "#/components/schemas/Label"}], description: "The same as last time is no change."}
        startedAt: {type: string, nullable: true, description: "When the rebuild began, so that later changes to its sources still count."}
    CompleteRequest:
      type: object
      additionalProperties: false
      required: [runId, status]
      properties:
        runId: {$ref: "#/components/schemas/Name"}
        status: {type: string, enum: [succeeded, failed]}
        version: {allOf: [{$ref: "#/components/schemas/Label"}], description: "The same as last time wakes nothing."}
        message: {type: string, nullable: true, description: "The first 1,000 characters are kept."}
    Orchestration:
      type: object
      additionalProperties: false
      required: [mode, since, by, normal, refreshing, refreshingOutdated, outdated, late, runs, inCharge]
      properties:
        mode: {type: string, enum: [automatic, manual]}
        since: {type: string, format: date-time, nullable: true}
        by: {type: string, nullable: true}
        normal: {type: integer}
        refreshing: {type: integer}
        refreshingOutdated: {type: integer}
        outdated: {type: integer}
        late: {type: integer, description: "How many have missed their freshness, whatever their state."}
        runs: {type: integer}
        inCharge: {type: boolean, description: "False while another configuration than this instance's is."}
    Mode:
      type: object
      additionalProperties: false
      required: [mode, outdated, pending, plan, problems]
      properties:
        mode: {type: string, enum: [automatic, manual]}
        outdated: {type: integer, description: "How many datasets it marked."}
        pending: {type: integer, description: "How many are then to be refreshed."}
        plan: {type: array, items: {type: string}, description: "The first 1,000 of those, each after its sources."}
        problems: {type: array, items: {type: string}, description: "In a dry run, why engines cannot be used."}
    Source:
      type: object
      additionalProperties: false
      required: [name, passive, optional]
      properties:
        name: {type: string}
        passive: {type: boolean}
        optional: {type: boolean}
    Dataset:
      type: object
      additionalProperties: false
      required: [name, state, reason, version, updatedAt, paused, late, job, runsOn, sources, blockedBy, mend]
      properties:
        name: {type: string}
        state: {type: string, enum: [NORMAL, REFRESHING, REFRESHING_OUTDATED, OUTDATED]}
        reason: {type: string}
        version: {type: string}
        updatedAt: {type: string, format: date-time, nullable: true}
        paused: {type: boolean}
        late: {type: boolean, description: "It has missed its freshness."}
        job: {type: string, nullable: true}
        runsOn: {type: string, nullable: true}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
        blockedBy: {type: string, nullable: true, description: "The ancestor that it waits for."}
        mend: {type: string, nullable: true, description: "The command that would let it go on."}
    Datasets:
      type: object
      additionalProperties: false
      required: [datasets, next]
      properties:
        datasets: {type: array, items: {$ref: "#/components/schemas/Dataset"}}
        next: {$ref: "#/components/schemas/Next"}
    Explanation:
      type: object
      additionalProperties: false
      required: [name, state, reason, version, updatedAt, paused, late, job, runsOn, sources, blockedBy, mend, path, run]
      properties:
        name: {type: string}
        state: {type: string, enum: [NORMAL, REFRESHING, REFRESHING_OUTDATED, OUTDATED]}
        reason: {type: string}
        version: {type: string}
        updatedAt: {type: string, format: date-time, nullable: true}
        paused: {type: boolean}
        late: {type: boolean, description: "It has missed its freshness."}
        job: {type: string, nullable: true}
        runsOn: {type: string, nullable: true}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
        blockedBy: {type: string, nullable: true, description: "The ancestor that it waits for."}
        mend: {type: string, nullable: true, description: "The command that would let it go on."}
        path: {type: array, items: {type: string}, description: "The sources that lead to blockedBy."}
        run: {$ref: "#/components/schemas/Refresh"}
    Refresh:
      type: object
      additionalProperties: false
      nullable: true
      required: [runId, status, datasets, job, engine, engineRunId, url, region, epoch, attempt, cause, startedAt, endedAt, inputs, without, version, message]
      properties:
        runId: {type: string}
        status: {type: string, enum: [running, unknown, succeeded, failed, turned_away, voided, abandoned]}
        datasets: {type: array, items: {type: string}}
        job: {type: string}
        engine: {type: string}
        url: {type: string, nullable: true, description: "The run's page on its engine's own site."}
        engineRunId: {type: string, nullable: true}
        region: {type: string, nullable: true}
        epoch: {type: integer, format: int64, nullable: true}
        attempt: {type: integer}
        cause: {type: string}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time, nullable: true}
        inputs: {type: object, additionalProperties: {type: string}, description: "Empty if it would be over 32 KiB."}
        without: {type: array, items: {type: string}, description: "Optional sources that were stuck."}
        version: {type: string, nullable: true}
        message: {type: string}
    Refreshes:
      type: object
      additionalProperties: false
      required: [runs, next]
      properties:
        runs: {type: array, items: {$ref: "#/components/schemas/Refresh"}}
        next: {$ref: "#/components/schemas/Next"}
    Changed:
      type: object
      additionalProperties: false
      required: [dataset, version, changed]
      properties:
        dataset: {type: string}
        version: {type: string}
        changed: {type: boolean}
    Complete:
      type: object
      additionalProperties: false
      required: [accepted, reason]
      properties:
        accepted: {type: boolean, description: "False for a repeat or a voided run."}
        reason: {type: string}
    Events:
      type: object
      additionalProperties: false
      required: [events, ignored, changed, unmatched, validationResponse]
      properties:
        events: {type: integer}
        ignored: {type: integer}
        changed: {type: integer}
        unmatched: {type: array, items: {type: string}, description: "Up to 10 that matched no dataset."}
        validationResponse: {type: string, nullable: true}
    Check:
      type: object
      additionalProperties: false
      required: [name, state, reason, type, since, checkedAt, maintenanceUntil, uptime, recentMs]
      properties:
        name: {type: string}
        state: {$ref: "#/components/schemas/CheckState"}
        reason: {type: string}
        type: {type: string, enum: [http, tcp, sqlserver, engine, bus, heartbeat]}
        since: {type: string, format: date-time, nullable: true}
        checkedAt: {type: string, format: date-time, nullable: true}
        maintenanceUntil: {type: string, format: date-time, nullable: true}
        uptime: {type: number, nullable: true, description: "The share of the last 24 hours' probes that passed, from 0 to 1."}
        recentMs: {type: array, items: {type: integer, nullable: true}, description: "The last 30 latencies, oldest first. Null is a probe that did not pass."}
    CheckState: {type: string, enum: [up, down, unknown]}
    Checks:
      type: object
      additionalProperties: false
      required: [checks, next]
      properties:
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
        next: {$ref: "#/components/schemas/Next"}
    Hour:
      type: object
      additionalProperties: false
      required: [start, passed, failed, inconclusive, meanMs, slowestMs]
      properties:
        start: {type: string, format: date-time}
        passed: {type: integer}
        failed: {type: integer}
        inconclusive: {type: integer}
        meanMs: {type: integer}
        slowestMs: {type: integer}
    Uptime:
      type: object
      additionalProperties: false
      required: [hours, next]
      properties:
        hours: {type: array, items: {$ref: "#/components/schemas/Hour"}}
        next: {$ref: "#/components/schemas/Next"}
    HeartbeatRequest:
      type: object
      additionalProperties: false
      required: [check]
      properties:
        check: {$ref: "#/components/schemas/Name"}
        problem: {type: string, nullable: true, description: "What is wrong, which makes it a failure."}
    MaintenanceRequest:
      type: object
      additionalProperties: false
      required: [check, reason]
      properties:
        check: {$ref: "#/components/schemas/Name"}
        seconds: {$ref: "#/components/schemas/Seconds"}
        end: {$ref: "#/components/schemas/Flag"}
        reason: {$ref: "#/components/schemas/Text"}
    Recovery:
      type: object
      additionalProperties: false
      required: [group, mode, decision, drift, liveTriggers, triggersSeenAt, state, epoch, from, primary, forced, since, completedAt, steps, interrupted, runs, windows, missed]
      properties:
        group: {type: string}
        mode: {type: string, enum: [manual, alert, automatic]}
        decision: {allOf: [{$ref: "#/components/schemas/FailoverDecision"}], nullable: true, description: "Null if the primary's health has never been in doubt."}
        drift: {type: array, items: {type: string}, description: "What would get in the way of a failover."}
        liveTriggers: {type: integer}
        triggersSeenAt: {type: string, format: date-time, nullable: true}
        state: {type: string, enum: [none, running, incomplete, waiting, complete]}
        epoch: {type: integer}
        from: {type: string, nullable: true}
        primary: {type: string}
        forced: {type: boolean}
        since: {type: string, format: date-time}
        completedAt: {type: string, format: date-time, nullable: true}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        interrupted: {type: integer}
        runs: {type: array, items: {$ref: "#/components/schemas/InterruptedRun"}, description: "At most 1,000 of the interrupted, those that need attention first."}
        windows: {type: array, items: {$ref: "#/components/schemas/SuspectWindow"}}
        missed: {type: array, items: {$ref: "#/components/schemas/Missed"}}
    FailoverDecision:
      type: object
      additionalProperties: false
      required: [time, verdict, reason, epoch, to, evidence]
      properties:
        time: {type: string, format: date-time}
        verdict: {type: string, enum: [healthy, doubtful, cut_off, no_standby, unconfirmed, unsettled, manual, advised, cooldown, moved]}
        reason: {type: string}
        epoch: {type: integer, description: "The epoch before the decision."}
        to: {type: string, nullable: true}
        evidence: {type: array, items: {$ref: "#/components/schemas/Evidence"}}
    Evidence:
      type: object
      additionalProperties: false
      required: [region, check, state, reason]
      properties:
        region: {type: string}
        check: {type: string}
        state: {$ref: "#/components/schemas/CheckState"}
        reason: {type: string}
    StepState: {type: string, enum: [pending, running, failing, waiting, held, done, dismissed]}
    Step:
      type: object
      additionalProperties: false
      required: [name, state, detail, since, items]
      properties:
        name: {type: string}
        state: {$ref: "#/components/schemas/StepState"}
        detail: {type: string}
        since: {type: string, format: date-time}
        items: {type: array, items: {$ref: "#/components/schemas/StepItem"}}
    StepItem:
      type: object
      additionalProperties: false
      required: [name, state, detail, stop]
      properties:
        name: {type: string}
        state: {$ref: "#/components/schemas/StepState"}
        detail: {type: string}
        stop: {type: boolean, description: "The trigger is to be stopped."}
    InterruptedRun:
      type: object
      additionalProperties: false
      required: [owner, was, pipeline, work, dataset, region, since, mayBeWriting, state, detail, rerunId, needsParameters]
      properties:
        owner: {type: string}
        was: {$ref: "#/components/schemas/RunState"}
        pipeline: {type: string}
        work: {type: string}
        dataset: {type: string}
        region: {type: string}
        since: {type: string, format: date-time}
        mayBeWriting: {type: boolean}
        state: {allOf: [{$ref: "#/components/schemas/StepState"}], description: "Its rerun's."}
        detail: {type: string}
        rerunId: {type: string, nullable: true}
        needsParameters: {type: boolean, description: "A rerun needs parameters or defaults, since its own are unknown or secure."}
    SuspectWindow:
      type: object
      additionalProperties: false
      required: [risk, trigger, run, pipeline, work, dataset, locks, reason]
      properties:
        risk: {type: string, enum: [partial, duplicate]}
        trigger: {type: string}
        run: {type: string}
        pipeline: {type: string}
        work: {type: string}
        dataset: {type: string}
        locks: {type: array, items: {type: string}}
        reason: {type: string}
    Missed:
      type: object
      additionalProperties: false
      required: [trigger, kind, count, first, last]
      properties:
        trigger: {type: string}
        kind: {type: string, enum: [schedule, event]}
        count: {type: integer, nullable: true, description: "Null if it cannot be told. First and last are then the ends of the gap."}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
    RerunRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        run: {$ref: "#/components/schemas/Name"}
        parameters: {type: object, nullable: true, description: "With run: they override its own. If its own are not known, {} accepts the pipeline's defaults."}
        defaults: {$ref: "#/components/schemas/Flag"}
        reason: {$ref: "#/components/schemas/Text"}
    ApproveRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        trigger: {type: string, nullable: true}
        reason: {$ref: "#/components/schemas/Text"}
    DismissRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        step: {$ref: "#/components/schemas/Name"}
        trigger: {type: string, nullable: true}
        run: {$ref: "#/components/schemas/Name"}
        reason: {$ref: "#/components/schemas/Text"}
    RetryRequest:
      type: object
      additionalProperties: false
      properties:
        reason: {$ref: "#/components/schemas/Text"}
    Search:
      type: object
      additionalProperties: false
      required: [datasets, total]
      properties:
        datasets: {type: array, items: {$ref: "#/components/schemas/Dataset"}}
        total: {type: integer}
    Graph:
      type: object
      additionalProperties: false
      required: [nodes]
      properties:
        nodes:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, state, sources, beyond]
            properties:
              name: {type: string}
              state: {type: string}
              sources: {type: array, items: {type: object}, description: "Those among the nodes, as a dataset lists them."}
              beyond: {type: integer, description: "How many of its sources and readers are left out."}
    DrillRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        to: {allOf: [{$ref: "#/components/schemas/Name"}], description: "The first standby by default."}
        reason: {$ref: "#/components/schemas/Text"}
        staySeconds: {$ref: "#/components/schemas/Seconds"}
    Drills:
      type: object
      additionalProperties: false
      required: [asked, answered, inspection, rehearsals]
      properties:
        asked: {type: integer, format: int64}
        answered: {type: integer, format: int64, description: "Once it reaches a request's asked, the inspection is newer than that request."}
        rehearsals: {type: array, items: {$ref: "#/components/schemas/Rehearsal"}, description: "The last 12, newest first."}
        inspection:
          type: object
          nullable: true
          additionalProperties: false
          required: [at, primary, findings, count, blocked, notes]
          properties:
            at: {type: string, format: date-time}
            primary: {type: string}
            count: {type: integer, description: "All the findings, of which 200 are listed. The group is ready if it is 0."}
            blocked: {type: array, items: {type: string}, description: "The regions that have any."}
            notes: {type: array, items: {type: string}}
            findings:
              type: array
              items:
                type: object
                additionalProperties: false
                required: [region, cause, detail]
                properties:
                  region: {type: string}
                  cause: {type: string, enum: [missing, different, runtime, endpoint, permission, unreachable, check, group]}
                  detail: {type: string}
    Rehearsal:
      type: object
      additionalProperties: false
      required: [id, by, reason, outcome, problems, startedAt, endedAt, legs]
      properties:
        id: {type: integer, format: int64}
        by: {type: string}
        reason: {type: string}
        outcome: {type: string, enum: [running, passed, failed]}
        problems: {type: array, items: {type: string}}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time, nullable: true}
        legs:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [from, to, askedAt, drainSeconds, recoverySeconds, recovery, steps]
            properties:
              from: {type: string}
              to: {type: string}
              askedAt: {type: string, format: date-time, nullable: true}
              drainSeconds: {type: number, nullable: true}
              recoverySeconds: {type: number, nullable: true}
              recovery: {type: string, nullable: true}
              steps:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [name, state, at, detail]
                  properties:
                    name: {type: string}
                    state: {type: string}
                    at: {type: string, format: date-time}
                    detail: {type: string}
    SendRequest:
      type: object
      additionalProperties: false
      required: [to, body]
      properties:
        bus: {allOf: [{$ref: "#/components/schemas/Name"}], description: "Not needed if there is only one."}
        to: {type: string, description: "One of the bus's queues or topics."}
        id: {allOf: [{$ref: "#/components/schemas/Label"}], description: "Up to 128 characters. A repeat is handled once. Without one, each call is a new message."}
        body: {description: "A string is sent as its text, and anything else as JSON."}
        contentType: {$ref: "#/components/schemas/Name"}
        subject: {$ref: "#/components/schemas/Name"}
        correlationId: {$ref: "#/components/schemas/Label"}
        properties: {type: object, nullable: true, description: "Each is text, a number, true or false."}
        ttlSeconds: {$ref: "#/components/schemas/Seconds"}
    Sent:
      type: object
      additionalProperties: false
      required: [bus, id, copies, namespaces, backlog, problems]
      properties:
        bus: {type: string}
        id: {type: string}
        copies: {type: integer, minimum: 1}
        namespaces: {type: array, items: {type: string}, description: "Those that have acknowledged it."}
        backlog: {type: boolean, description: "Its copy waits in the backlog of a paired bus."}
        problems: {type: array, items: {type: string}, description: "Why each namespace that should have a copy has none."}
    Buses:
      type: object
      additionalProperties: false
      required: [buses, next]
      properties:
        next: {$ref: "#/components/schemas/Next"}
        buses:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [name, mode, namespaces, backlogs]
            properties:
              name: {type: string}
              mode: {type: string, enum: [active-active, active-passive, paired]}
              backlogs: {type: array, items: {$ref: "#/components/schemas/Backlog"}}
              namespaces:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [name, problem]
                  properties:
                    name: {type: string}
                    problem: {type: string, nullable: true}
    Backlog:
      type: object
      additionalProperties: false
      required: [source, namespace, relay, waiting, oldest, deadLetters, problem]
      properties:
        source: {type: string}
        namespace: {type: string}
        relay: {type: string, nullable: true, description: "Null if another program reads it."}
        waiting: {type: integer, nullable: true, description: "100 means that many or more. Null if there is a problem."}
        oldest: {type: string, format: date-time, nullable: true}
        deadLetters: {type: integer, nullable: true}
        problem: {type: string, nullable: true}
    Letters:
      type: object
      additionalProperties: false
      required: [letters, problem, next]
      properties:
        problem: {type: string, nullable: true, description: "Why this page's namespace could not be read."}
        next: {$ref: "#/components/schemas/Next"}
        letters:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, namespace, subject, reason, description, enqueuedAt]
            properties:
              id: {type: string}
              namespace: {type: string}
              subject: {type: string}
              reason: {type: string}
              description: {type: string}
              enqueuedAt: {type: string, format: date-time}
    ReplayRequest:
      type: object
      additionalProperties: false
      required: [source, ids, reason]
      properties:
        bus: {$ref: "#/components/schemas/Name"}
        source: {type: string, description: "A queue, or TOPIC/SUBSCRIPTION."}
        ids: {type: array, minItems: 1, maxItems: 100, items: {type: string}}
        reason: {$ref: "#/components/schemas/Text"}
    Replayed:
      type: object
      additionalProperties: false
      required: [replayed, notFound, problems]
      properties:
        replayed: {type: integer, description: "Copies, of which a message can have one in each namespace."}
        notFound: {type: array, items: {type: string}}
        problems: {type: array, items: {type: string}}
    Channel:
      type: object
      additionalProperties: false
      required: [name, type, pending, deliveredAt, failingSince, retryAt, lastError, lastErrorAt]
      properties:
        name: {type: string}
        type: {type: string, enum: [webhook, teams, slack, email]}
        pending: {type: integer}
        deliveredAt: {type: string, format: date-time, nullable: true}
        failingSince: {type: string, format: date-time, nullable: true}
        retryAt: {type: string, format: date-time, nullable: true}
        lastError: {type: string, nullable: true}
        lastErrorAt: {type: string, format: date-time, nullable: true}
    Channels:
      type: object
      additionalProperties: false
      required: [channels, next]
      properties:
        channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}
        next: {$ref: "#/components/schemas/Next"}
    Event:
      type: object
      additionalProperties: false
      required: [time, kind, message, alert, by, group, region, epoch, lock, token, owner, pipeline, work, dataset, check]
      properties:
        time: {type: string, format: date-time}
        kind: {type: string}
        message: {type: string}
        alert: {type: boolean}
        by: {type: string}
        group: {type: string}
        region: {type: string}
        epoch: {type: integer, format: int64, nullable: true}
        lock: {type: string}
        token: {type: integer, format: int64, nullable: true}
        owner: {type: string}
        pipeline: {type: string}
        work: {type: string}
        dataset: {type: string}
        check: {type: string}
    Audit:
      type: object
      additionalProperties: false
      required: [events, next]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {$ref: "#/components/schemas/Next"}
    Doctor:
      type: object
      additionalProperties: false
      required: [healthy, findings]
      properties:
        healthy: {type: boolean, description: "No finding is a fault."}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      additionalProperties: false
      required: [subject, state, detail, remedy]
      properties:
        subject: {type: string}
        state: {type: string, enum: [ok, warning, fault]}
        detail: {type: string}
        remedy: {type: string, description: "What to do. It is empty if nothing is wrong."}
    ResumeStoreRequest:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        reason: {$ref: "#/components/schemas/Text"}
    ResumeStore:
      type: object
      additionalProperties: false
      required: [resumed]
      properties:
        resumed: {type: boolean, description: "False if the store was not held."}
    Health:
      type: object
      additionalProperties: false
      required: [status, time]
      properties:
        status: {type: string, enum: [ok]}
        time: {type: string, format: date-time, description: "The store's time."}
    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties: {code: {type: string}, message: {type: string}}
