"""23 tasks: a join of two stages that run side by side, a pause, and a job with one failed attempt."""

import time

from pyspark import SparkContext, TaskContext


def slowly(number):
    time.sleep(1 + number % 3 / 2)
    return number % 4, number


def failing_once(number):
    pair = slowly(number)
    if number == 0 and TaskContext.get().attemptNumber() == 0:
        raise RuntimeError("the first attempt fails")
    return pair


with SparkContext(appName="join") as spark:
    left, right = (spark.parallelize(range(6), 6).map(slowly) for _ in range(2))
    left.reduceByKey(max, 3).join(right.reduceByKey(min, 3), 3).count()
    time.sleep(5)
    spark.parallelize(range(8), 8).map(failing_once).count()
