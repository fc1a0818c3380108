currency: EUR
replicas: 1
