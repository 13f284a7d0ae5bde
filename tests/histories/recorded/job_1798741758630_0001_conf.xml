<?xml version="1.0" encoding="UTF-8" standalone="no"?><configuration>
<property><name>mapreduce.reduce.cpu.vcores</name><value>1</value><final>false</final><source>mapred-default.xml</source><source>job.xml</source></property>
<property><name>mapreduce.map.cpu.vcores</name><value>1</value><final>false</final><source>mapred-default.xml</source><source>job.xml</source></property>
<property><name>mapreduce.job.queuename</name><value>batch</value><final>false</final><source>mapred-site.xml</source><source>job.xml</source></property>
<property><name>yarn.app.mapreduce.am.resource.mb</name><value>512</value><final>false</final><source>mapred-site.xml</source><source>job.xml</source></property>
<property><name>yarn.app.mapreduce.am.resource.cpu-vcores</name><value>1</value><final>false</final><source>mapred-default.xml</source><source>job.xml</source></property>
<property><name>mapreduce.map.memory.mb</name><value>2048</value><final>false</final><source>mapred-site.xml</source><source>job.xml</source></property>
<property><name>mapreduce.reduce.memory.mb</name><value>512</value><final>false</final><source>mapred-site.xml</source><source>job.xml</source></property>
</configuration>
