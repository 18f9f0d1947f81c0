import numpy as np
import pytest

from adaptive import InputError
from adaptive.simulation.replicates import run_replicates


def test_results_do_not_depend_on_the_workers():
    def replicate(number):  # a closure, as in a notebook
        return np.random.default_rng(number).normal()

    expected = [replicate(number) for number in range(450)]
    assert run_replicates(replicate, 450, workers=1) == expected
    assert run_replicates(replicate, 450, workers=2) == expected


def test_a_dask_cluster_can_do_the_work():
    distributed = pytest.importorskip("distributed")
    local = {
        "processes": False,
        "protocol": "tcp",
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        assert run_replicates(lambda number: number**2, 9, workers=client.get_executor()) == [n**2 for n in range(9)]


def test_no_replicates():
    with pytest.raises(InputError, match="from 1 to 100,000"):
        run_replicates(float, 0)


def test_a_failure_in_another_process_is_raised_here():
    def replicate(number):
        if not number:  # the first task goes to the other process
            raise InputError("a faulty policy")
        return number

    with pytest.raises(InputError, match="a faulty policy"):
        run_replicates(replicate, 20, workers=2)
