<?xml version="1.0" encoding="UTF-8"?>
<!-- Canal, and a Redis client for its consumer. Its libraries clash with Debezium's, so it has its own class path. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>unstale</groupId>
  <artifactId>bench-canal</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>com.alibaba.otter</groupId>
      <artifactId>canal.parse</artifactId>
      <version>1.1.7</version>
    </dependency>
    <dependency>
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
      <version>5.2.0</version>
    </dependency>
  </dependencies>
</project>
