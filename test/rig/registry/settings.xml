<!-- Keeps Maven away from the other repositories that Apicurio's poms name. -->
<settings>
  <mirrors>
    <mirror><id>central-only</id><mirrorOf>*,!central</mirrorOf><url>file:///nowhere</url><blocked>true</blocked></mirror>
  </mirrors>
</settings>
