<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tenon</groupId>
  <artifactId>tenon-bench</artifactId>
  <version>0.1.0</version>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <tenon.build>${project.basedir}/../../build</tenon.build>
    <outputDirectory>${tenon.build}/java-bench/libraries</outputDirectory>
  </properties>

  <dependencies>
    <dependency>
      <groupId>tenon</groupId>
      <artifactId>tenon</artifactId>
      <version>0.1.0</version>
      <scope>system</scope>
      <systemPath>${tenon.build}/dist/tenon.jar</systemPath>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-generator-annprocess</artifactId>
      <version>1.37</version>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>1.22.0</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${tenon.build}/java-bench</directory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>full</proc>
          <compilerArgs>
            <arg>-Xlint:all,-processing</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
