"""Work in the background."""

import threading

from veilgrid.core.viewing.task import Task


def test_a_task_stops_at_its_next_report():
    begun, asked = threading.Event(), threading.Event()

    def work(task):
        begun.set()
        asked.wait()
        task.report(0.5)
        return "finished"

    task = Task(work)
    begun.wait()
    task.stop()
    asked.set()
    task.wait(120)
    assert (task.running, task.result, task.error) == (False, None, None)
