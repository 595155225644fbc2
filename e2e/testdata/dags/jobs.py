"""One DAG for each job of the Airflow test."""

from airflow.sdk import DAG, task


def job(name, fails=False, paused=False):
    with DAG(name, schedule=None, is_paused_upon_creation=paused) as dag:

        @task(task_id="work")
        def work():
            if fails:
                raise ValueError("this job always fails")

        work()
    return dag


top, left, right, join = job("top"), job("left"), job("right"), job("join")
bystander, broken, dormant = job("bystander"), job("broken", fails=True), job("dormant", paused=True)
