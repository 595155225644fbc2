// Drives the workspace at the given URL with Microsoft's client, and prints what it saw.
const { ArtifactsClient } = require("@azure/synapse-artifacts");

const [endpoint, token, hangingRun] = process.argv.slice(2);
const credential = { getToken: async () => ({ token, expiresOnTimestamp: Date.now() + 3_600_000 }) };
const client = new ArtifactsClient(credential, endpoint);
const { pipelineOperations: pipelines, pipelineRunOperations: runs, triggerOperations: triggers } = client;

const promptly = { updateIntervalInMs: 1 };
const always = { lastUpdatedAfter: new Date(0), lastUpdatedBefore: new Date("2100-01-01") };

async function main() {
  const seen = {};
  const wait = { name: "Pause", type: "Wait", waitTimeInSeconds: 1 };
  const definition = { parameters: { day: { type: "String" } }, activities: [wait] };
  seen.created = (await pipelines.beginCreateOrUpdatePipelineAndWait("nightly", definition, promptly)).name;

  const { runId } = await pipelines.createPipelineRun("nightly", { parameters: { day: "Monday" } });
  seen.parameters = (await runs.getPipelineRun(runId)).parameters;
  const filters = [{ operand: "PipelineName", operator: "Equals", values: ["nightly"] }];
  seen.found = (await runs.queryPipelineRunsByWorkspace({ ...always, filters })).value.length;

  seen.activities = (await runs.queryActivityRuns("slow", hangingRun, always)).value.map((a) => `${a.activityName} ${a.status}`);
  await runs.cancelPipelineRun(hangingRun, { isRecursive: true });

  const targets = [{ pipelineReference: { type: "PipelineReference", referenceName: "nightly" } }];
  const properties = { type: "ScheduleTrigger", recurrence: { frequency: "Day", interval: 1 }, pipelines: targets };
  await triggers.beginCreateOrUpdateTriggerAndWait("daily", { properties }, promptly);
  await triggers.beginStartTriggerAndWait("daily", promptly);
  seen.trigger = (await triggers.getTrigger("daily")).properties.runtimeState;
  await triggers.beginStopTriggerAndWait("daily", promptly);

  await pipelines.beginDeletePipelineAndWait("nightly", promptly);
  seen.left = [];
  for await (const pipeline of pipelines.listPipelinesByWorkspace()) {
    seen.left.push(pipeline.name);
  }
  console.log(JSON.stringify(seen));
}

main();
