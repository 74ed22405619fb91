<?xml version="1.0" encoding="UTF-8"?>
<!-- Without this, Canal would write debug lines to standard output, which is where a peer answers. -->
<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%date %level %logger{0}: %message%n</pattern>
    </encoder>
  </appender>
  <root level="warn">
    <appender-ref ref="stderr"/>
  </root>
</configuration>
