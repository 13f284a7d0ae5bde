<?xml version="1.0"?>
<!-- A ResourceManager on this machine, for `heddle serve` and `heddle load`. -->
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
</configuration>
