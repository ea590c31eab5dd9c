<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the archive of Apicurio Registry that the tests run. Builds nothing. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>kafka_sink</groupId>
  <artifactId>test-registry</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <artifact>io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all</artifact>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
