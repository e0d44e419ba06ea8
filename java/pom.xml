<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tenon</groupId>
  <artifactId>tenon</artifactId>
  <version>0.1.0</version>
  <name>Tenon</name>
  <description>Compiles Java methods over tensors, and ONNX models, to native code.</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <tenon.build>${project.basedir}/../build</tenon.build>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${tenon.build}/java</directory>
    <finalName>tenon</finalName>
    <!-- The JNI library, which `make jar` builds first. -->
    <resources>
      <resource>
        <directory>${tenon.build}/jni</directory>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <systemPropertyVariables>
            <tenon.compiler>${tenon.build}/bin/tenon</tenon.compiler>
          </systemPropertyVariables>
          <environmentVariables>
            <TENON_CACHE_DIR>${tenon.build}/test/cache</TENON_CACHE_DIR>
          </environmentVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <outputDirectory>${tenon.build}/dist</outputDirectory>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
