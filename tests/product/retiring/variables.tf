variable "pods" {
  description = "A change rotates the pools. Their nodes show it in the label `generation`."
  default     = 30
}

variable "pools" { default = ["web"] }
variable "cpus" { default = 4 }
variable "taints" { default = [] }
variable "temporary" { default = null }
variable "update_timeout" { default = null }

variable "rotation" {
  description = "The pools' `rotation` block, as a map."
  default     = null
}

variable "defaults" {
  description = "The same for the provider."
  default     = null
}
