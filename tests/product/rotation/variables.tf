variable "pods" { default = 30 }
variable "pools" { default = 1 }
variable "temporary" { default = null }
variable "strategy" { default = null }
variable "drain_timeout" { default = null }
variable "force" { default = null }
variable "allow_stranded" { default = null }
