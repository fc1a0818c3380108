config:
  site:greeting: Hello
