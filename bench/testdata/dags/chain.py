"""Eleven DAGs of one empty task, each scheduled by the asset of the one before."""

from airflow.sdk import DAG, Asset, task

for i in range(11):
    with DAG(f"link{i}", schedule=[Asset(f"asset{i - 1}")] if i else None) as dag:

        @task(task_id="work", outlets=[Asset(f"asset{i}")])
        def work():
            pass

        work()
    globals()[f"link{i}"] = dag
