package config

// GKECluster names a GKE cluster.
type GKECluster struct {
	// Project is the Google Cloud project's ID.
	Project string `yaml:"project"`
	// Location is a region or a zone.
	Location string `yaml:"location"`
	// Name is the cluster's name.
	Name string `yaml:"name"`
}

// GKE is a GKE cluster and its node pools.
type GKE struct {
	// Project is the Google Cloud project's ID.
	Project string `yaml:"project"`
	// Location is a region or a zone.
	Location string `yaml:"location"`
	// Name is the cluster's name.
	Name string `yaml:"name"`
	// ReleaseChannel sets how soon the cluster is upgraded. The default is REGULAR.
	ReleaseChannel string `yaml:"releaseChannel" jsonschema:"enum=RAPID,enum=REGULAR,enum=STABLE,enum=EXTENDED"`
	// Network is the VPC network. The default is the project's default network.
	Network string `yaml:"network"`
	// Subnetwork is the subnetwork of the nodes.
	Subnetwork string `yaml:"subnetwork"`
	// WorkloadIdentity lets Kubernetes service accounts act as Google ones. The default is true.
	WorkloadIdentity *bool `yaml:"workloadIdentity"`
	// AuthorizedNetworks lists the CIDR blocks that may reach the control plane. The default is any address.
	AuthorizedNetworks []string `yaml:"authorizedNetworks"`
	// NodePools holds the node pools by name.
	NodePools map[string]NodePool `yaml:"nodePools"`
}

// NodePool is one pool of nodes. Counts are for each zone.
type NodePool struct {
	// MachineType is the nodes' machine type. The default is e2-medium.
	MachineType string `yaml:"machineType"`
	// DiskSizeGB is the size of each boot disk. The default is GKE's.
	DiskSizeGB int `yaml:"diskSizeGB"`
	// Spot uses Spot VMs.
	Spot bool `yaml:"spot"`
	// ServiceAccount is the nodes' Google service account.
	ServiceAccount string `yaml:"serviceAccount"`
	// Nodes is the size of a pool without Autoscaling. The default is 1.
	Nodes int `yaml:"nodes"`
	// Autoscaling lets GKE size the pool.
	Autoscaling *Autoscaling `yaml:"autoscaling"`
}

// Autoscaling bounds the size of a node pool.
type Autoscaling struct {
	// Min is the least number of nodes.
	Min int `yaml:"min"`
	// Max is the greatest number of nodes.
	Max int `yaml:"max"`
}
