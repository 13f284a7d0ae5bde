<?xml version="1.0"?>
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>etl,adhoc,training</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.capacity</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.root.etl.user-limit-factor</name><value>2.5</value></property>
  <property><name>yarn.scheduler.capacity.root.adhoc.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.training.capacity</name><value>30</value></property>
  <property><name>yarn.scheduler.capacity.root.training.user-limit-factor</name><value>2</value></property>
</configuration>
